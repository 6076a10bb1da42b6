"""What a spec will cost, told before it is run: from stored rows, and a short pilot."""
