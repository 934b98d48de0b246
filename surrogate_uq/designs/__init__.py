"""Where to run the simulator."""
