"""For each kind of job: the function that checks a request and plans it, beside the steps that do it."""
