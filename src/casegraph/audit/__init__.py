"""What was answered, and how well it turned out."""
