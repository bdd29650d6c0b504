"""The formats of public datasets and of training tools: KITTI, MOTChallenge, dlib and others."""
