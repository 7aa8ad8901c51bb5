"""One file for each format. Each splits a file into cells, and leaves their typing to others."""
