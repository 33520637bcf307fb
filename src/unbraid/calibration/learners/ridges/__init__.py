"""Learning the front end for pictures of lines."""
