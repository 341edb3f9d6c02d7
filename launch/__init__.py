"""The command line, the same commands as Python functions, and running flows locally or through FireWorks."""
