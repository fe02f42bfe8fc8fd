// Package fuzz holds spillway's fuzz targets. Their seeds and past findings run with the ordinary tests.
package fuzz
