"""A model within subgroups, at each site and in each period."""
