"""Join the skeletons of sets that are compared by OKS, resolve their sigmas, and check that their keypoints fit."""
