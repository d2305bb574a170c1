"""What components are made of. It imports nothing else from the package."""
