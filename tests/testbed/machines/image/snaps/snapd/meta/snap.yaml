name: snapd
version: "0"
type: snapd
summary: Only here so that snapd does not ask the store for it
