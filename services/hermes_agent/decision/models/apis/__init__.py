"""The adapters. Each is a module, named as the config names its API, with a class `Adapter`."""
