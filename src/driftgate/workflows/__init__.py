"""What driftgate does, each as one function that the command line, the daemon and the APIs share."""
