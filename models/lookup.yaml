description: The sentence's label in train, else the commonest class
extends: majority
init_args: {lookup: true}
