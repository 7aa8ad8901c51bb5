"""What each column is, and every doubt about it. Nothing here decides what is done about a doubt."""
