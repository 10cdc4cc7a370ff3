"""What the commands do. An action takes plain arguments, returns data, and prints nothing."""
