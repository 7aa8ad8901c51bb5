"""Everything that is kept, all of it in one database."""
