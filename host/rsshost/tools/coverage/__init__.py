"""Line and branch coverage of policies."""
