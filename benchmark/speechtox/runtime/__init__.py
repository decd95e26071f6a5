"""What every room needs of the machine: files, the cache, identities, the model hub, hardware, the console."""
