module twostep/tests/goclient

go 1.19
