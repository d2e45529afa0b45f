"""One ring of raw steps, and the pipeline that turns it into batches."""
