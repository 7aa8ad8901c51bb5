"""One file for each kind of job: its actions, and a function that checks a request and gives the plan."""
