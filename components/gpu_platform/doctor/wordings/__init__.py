"""What each program says when it fails, a module for each layer. `signatures` puts the rows in order."""
