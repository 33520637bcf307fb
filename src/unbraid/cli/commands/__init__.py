"""The commands. Each imports the library inside its body, so that `--help` stays quick."""
