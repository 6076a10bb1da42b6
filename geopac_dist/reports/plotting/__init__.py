"""The parts from which the plots are drawn."""
