"""What runs at a terminal or in a test, and so may import any library."""
