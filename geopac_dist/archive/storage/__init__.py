"""Where an archive's files are kept: a folder, or S3."""
