"""What a project makes of its results: waivers, the baseline, and replay."""
