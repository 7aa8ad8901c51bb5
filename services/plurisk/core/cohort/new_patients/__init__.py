"""Reading patients into the matrix of a model that is already fitted."""
