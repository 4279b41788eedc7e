"""Loading, training and running models; the judges."""
