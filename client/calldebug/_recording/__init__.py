"""Record the model requests that a program makes, with no code in the program."""
