//! End-to-end tests. Each reads as a story: write files, build, edit, build, assert.

mod bad_input;
mod bounds;
mod build_script;
mod candle;
mod commands;
mod docs;
mod examples;
mod explaining;
mod freshness;
mod hits;
mod images;
mod jobs;
mod libraries;
mod misses;
mod no_toolkit;
mod options;
mod random;
mod stages;
mod status;
mod survival;
mod toolchains;
