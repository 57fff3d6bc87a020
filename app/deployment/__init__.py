"""A trained pair at work outside the simulator. `lookout.app.deploying` loads one."""
