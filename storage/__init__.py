"""SQL for a team's PostgreSQL, installed as `pssp_opt.sql`."""
