"""Curves, rigid transforms, registration and the colon's rest shape, in millimeters RAS."""
