module github.com/offstage-dev/offstage

go 1.26.0
