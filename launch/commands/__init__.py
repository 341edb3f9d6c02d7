"""One module per group of commands. Each imports the heavy parts late, so that --help stays quick."""
