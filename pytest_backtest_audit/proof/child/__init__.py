"""What happens inside the process that runs the script."""
