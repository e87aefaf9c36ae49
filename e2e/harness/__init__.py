"""What the demo and the suite share: kubectl, the Helm release and Spark jobs."""
