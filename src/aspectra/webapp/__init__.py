"""The local web application: projects, background jobs and pages. It holds no analysis of its own."""
