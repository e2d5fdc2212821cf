"""What every layer shares: errors, families, blocks of rows, summaries and the thread pool."""
