"""Training of the pretrained KST-Mixer on simulated runs in random anatomies."""
