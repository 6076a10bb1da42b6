"""From a table's file to its columns, numbers and classes."""
