cmake_minimum_required(VERSION 3.16)
project(my_backend C)

find_package(graft REQUIRED)
graft_add_backend(my_backend backend.c)
