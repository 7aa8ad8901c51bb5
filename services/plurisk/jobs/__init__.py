"""Jobs as leased steps in the database. The broker carries only step ids."""
