name: core
version: "0"
type: os
summary: Empty, and only here so that snapd does not ask the store for it
