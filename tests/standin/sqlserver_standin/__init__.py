"""A stand-in for SQL Server: a small, strict T-SQL engine in memory that speaks TDS 7.4.

A real driver connects to it. It refuses whatever it does not know, and it keeps the habits that
lose data: text compares without case, TEXTSIZE cuts long values, a rowversion is assigned at the
write, the capture job runs late, and before-images lack unchanged (max) values. It has no locks.
"""
