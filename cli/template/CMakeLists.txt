cmake_minimum_required(VERSION 3.16)
project(my_backend C)

find_package(graft REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
graft_add_backend(my_backend ${sources})
