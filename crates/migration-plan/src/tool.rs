//! The tools, and how a file shows which one it was written for.

use std::fmt;

/// A program that applies SQL files to Postgres.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// `psql -f` for each file, whole, with no transaction added.
    Psql,
    /// dbmate: `1_name.sql`, with `-- migrate:up`.
    Dbmate,
    /// Diesel: `1_name/up.sql`.
    Diesel,
    /// Flyway: `V1__name.sql`.
    Flyway,
    /// golang-migrate: `1_name.up.sql`.
    GolangMigrate,
    /// goose: `1_name.sql`, with `-- +goose Up`.
    Goose,
    /// node-pg-migrate: `1_name.sql`, with `-- Up Migration`.
    NodePgMigrate,
    /// Prisma: `1_name/migration.sql`.
    Prisma,
    /// sql-migrate: `1_name.sql`, with `-- +migrate Up`.
    SqlMigrate,
    /// sqlx: `1_name.sql` or `1_name.up.sql`.
    Sqlx,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Psql => "psql",
            Self::Dbmate => "dbmate",
            Self::Diesel => "Diesel",
            Self::Flyway => "Flyway",
            Self::GolangMigrate => "golang-migrate",
            Self::Goose => "goose",
            Self::NodePgMigrate => "node-pg-migrate",
            Self::Prisma => "Prisma",
            Self::SqlMigrate => "sql-migrate",
            Self::Sqlx => "sqlx",
        })
    }
}
