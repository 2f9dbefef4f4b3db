"""The service that runs the watches and delivers kicks. It never imports ops or jinja2."""
