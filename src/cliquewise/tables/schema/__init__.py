"""What each column is: from its raw values to a variable, and to that variable's codes."""
