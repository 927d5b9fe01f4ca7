"""JavaScript, TypeScript, Go, Rust, Java and C#, through one class and a table for each grammar."""
