"""From files, or from transcripts, to samples."""
