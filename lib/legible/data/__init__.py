"""Reading, checking and finding data sets."""
