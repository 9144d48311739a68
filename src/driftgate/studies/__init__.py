"""The experiments of the two research papers, on any labeled stream."""
