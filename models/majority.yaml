description: The commonest training class
control: true
class_path: speechtox.systems.controls.Prior
