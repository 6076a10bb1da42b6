"""The learning algorithms, each a scikit-learn classifier, and their registry."""
