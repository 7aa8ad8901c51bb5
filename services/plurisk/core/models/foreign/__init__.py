"""Models as other libraries hold them, in the plain form that the client and the service share."""
